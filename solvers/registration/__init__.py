"""Rigid registration of point clouds, without training.

`AutoRegistrar` finds a pose, refines it and gives a verdict. `Icp`, `Fgr` and `PrincipalAxes` only estimate a pose;
`refine_and_verify` does the rest for them and for the networks. `MultiwayRegistrar` takes many scans at once.
Poses follow `alignlab.core.poses`.
"""

from typing import TYPE_CHECKING

from alignlab.core.lazy import lazy_exports

if TYPE_CHECKING:
    from alignlab.solvers.registration.auto import AutoRegistrar, refine_and_verify
    from alignlab.solvers.registration.fgr import Fgr
    from alignlab.solvers.registration.icp import Icp
    from alignlab.solvers.registration.multiway import MultiwayRegistrar
    from alignlab.solvers.registration.principal_axes import PrincipalAxes

__all__ = ["AutoRegistrar", "Fgr", "Icp", "MultiwayRegistrar", "PrincipalAxes", "refine_and_verify"]

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "AutoRegistrar": ".auto",
        "Fgr": ".fgr",
        "Icp": ".icp",
        "MultiwayRegistrar": ".multiway",
        "PrincipalAxes": ".principal_axes",
        "refine_and_verify": ".auto",
    },
)
