"""STEP files, written here from the standard's entities: a cylinder of radius 10 and height 30, along z."""

import sys

import numpy as np
import pytest

import alignlab

pytest.importorskip("cascadio")

MILLIMETRE = "(LENGTH_UNIT() NAMED_UNIT(*) SI_UNIT(.MILLI.,.METRE.))"
UNITS = {
    "millimetre": MILLIMETRE,
    "metre": MILLIMETRE.replace(".MILLI.", "$"),
    "inch": "(CONVERSION_BASED_UNIT('INCH',#92) LENGTH_UNIT() NAMED_UNIT(#93))",
}


def cylinder(unit):
    rims = [
        f"""#{n}0=CARTESIAN_POINT('',(0.,0.,{z}.)); #{n}1=AXIS2_PLACEMENT_3D('',#{n}0,#1,#2);
        #{n}2=CIRCLE('',#{n}1,10.);
        #{n}3=CARTESIAN_POINT('',(10.,0.,{z}.)); #{n}4=VERTEX_POINT('',#{n}3);
        #{n}5=EDGE_CURVE('',#{n}4,#{n}4,#{n}2,.T.);
        #{n}6=ORIENTED_EDGE('',*,*,#{n}5,{up}); #{n}7=EDGE_LOOP('',(#{n}6)); #{n}8=FACE_OUTER_BOUND('',#{n}7,.T.);
        #{n}9=PLANE('',#{n}1); #{n}00=ADVANCED_FACE('',(#{n}8),#{n}9,{up});
        #{n}01=ORIENTED_EDGE('',*,*,#{n}5,{down}); #{n}02=EDGE_LOOP('',(#{n}01)); #{n}03=FACE_BOUND('',#{n}02,.T.);"""
        for n, z, up, down in ((1, 0, ".F.", ".T."), (2, 30, ".T.", ".F."))
    ]
    return f"""ISO-10303-21;
        HEADER; FILE_DESCRIPTION((''),'2;1'); FILE_NAME('','',(''),(''),'','','');
        FILE_SCHEMA(('AUTOMOTIVE_DESIGN')); ENDSEC;
        DATA; #1=DIRECTION('',(0.,0.,1.)); #2=DIRECTION('',(1.,0.,0.)); {" ".join(rims)}
        #30=CYLINDRICAL_SURFACE('',#11,10.); #31=ADVANCED_FACE('',(#103,#203),#30,.T.);
        #32=CLOSED_SHELL('',(#100,#200,#31)); #33=MANIFOLD_SOLID_BREP('',#32);
        #34=ADVANCED_BREP_SHAPE_REPRESENTATION('',(#33),#35);
        #35=(GEOMETRIC_REPRESENTATION_CONTEXT(3) GLOBAL_UNIT_ASSIGNED_CONTEXT((#90,#94)) REPRESENTATION_CONTEXT('',''));
        #40=APPLICATION_CONTEXT(''); #41=PRODUCT_CONTEXT('',#40,'mechanical'); #42=PRODUCT('pin','pin','',(#41));
        #43=PRODUCT_DEFINITION_FORMATION('','',#42); #44=PRODUCT_DEFINITION_CONTEXT('part definition',#40,'design');
        #45=PRODUCT_DEFINITION('design','',#43,#44); #46=PRODUCT_DEFINITION_SHAPE('','',#45);
        #47=SHAPE_DEFINITION_REPRESENTATION(#46,#34);
        #90={unit}; #91={MILLIMETRE}; #92=LENGTH_MEASURE_WITH_UNIT(LENGTH_MEASURE(25.4),#91);
        #93=DIMENSIONAL_EXPONENTS(1.,0.,0.,0.,0.,0.,0.); #94=(NAMED_UNIT(*) PLANE_ANGLE_UNIT() SI_UNIT($,.RADIAN.));
        ENDSEC; END-ISO-10303-21;""".replace("        ", "")


@pytest.mark.parametrize(("unit", "name"), [("millimetre", "pin.step"), ("metre", "pin.STP"), ("inch", "pin.stp")])
def test_distances_from_a_cylinder_are_in_the_files_unit_and_true_to_its_curve(unit, name, tmp_path, capfd):
    (tmp_path / name).write_text(cylinder(UNITS[unit]))
    radii, angles, heights = np.random.default_rng(0).uniform([9, 0, 5], [11, 7, 25], (8, 3)).T
    points = np.column_stack([radii * np.cos(angles), radii * np.sin(angles), heights])
    assert alignlab.compare(points, tmp_path / name).distances == pytest.approx(radii - 10, abs=0.002)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("solid pin", "is its extension right"),
        (cylinder(MILLIMETRE)[:900], "cut short"),
        (cylinder(MILLIMETRE).replace("#33=MANIFOLD_SOLID_BREP('',#32)", "#33=)("), "damaged, or holds no faces"),
    ],
    ids=["other", "cut", "damaged"],
)
def test_a_bad_file_gets_one_line(text, cause, tmp_path, capfd):
    (tmp_path / "pin.step").write_text(text)
    with pytest.raises(ValueError, match=f"pin.step: .*{cause}"):
        alignlab.read_cloud(tmp_path / "pin.step")
    assert capfd.readouterr() == ("", "")


def test_without_the_extra_the_message_says_how_to_get_it(tmp_path, monkeypatch):
    (tmp_path / "pin.step").write_text(cylinder(MILLIMETRE))
    monkeypatch.setitem(sys.modules, "cascadio", None)
    with pytest.raises(ValueError, match="needs the extra 'step'"):
        alignlab.read_cloud(tmp_path / "pin.step")
