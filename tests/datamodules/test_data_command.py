from alignlab.api.datasets import dataset_statuses
from alignlab.cli import main


def test_it_tells_present_from_damaged_and_missing_and_writes_nothing(write_modelnet, tmp_path, capsys):
    write_modelnet(tmp_path / "modelnet40")
    (tmp_path / "orl").mkdir()
    (tmp_path / "orl/att_faces.zip").write_bytes(b"PK cut")
    before = sorted(tmp_path.rglob("*"))
    assert main(["data", "--data-dir", str(tmp_path)]) == 0
    text = capsys.readouterr().out
    states = {line.split()[0]: line.split()[1] for line in text.splitlines()[2:] if not line.startswith(" ")}
    assert (states["modelnet40"], states["orl"], states["coil20"], states["ar"]) == (
        "present",
        "damaged",
        *["missing"] * 2,
    )
    assert "coil-20-proc.zip" in text
    assert f"in {tmp_path / 'ar'}" in text
    assert sorted(tmp_path.rglob("*")) == before


def test_the_real_datasets_are_found(real_data):
    states = {status.name: status.state for status in dataset_statuses(str(real_data))}
    assert {"modelnet40", "orl", "coil20", "scene13"} <= set(states)
    assert {name for name, state in states.items() if state != "present"} <= {"facepix"}
