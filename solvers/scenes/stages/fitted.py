"""Saving what the parts of a pipeline have learned."""

from inspect import get_annotations
from typing import Any, ClassVar


class Fitted:
    """Its state is the attributes declared on the class with a final underscore, and the state of its own parts."""

    # For an attribute whose key in saved models is not its name.
    saved_as: ClassVar[dict[str, str]] = {}

    def state_dict(self) -> dict[str, Any]:
        parts = {name: part.state_dict() for name, part in self._parts().items()}
        return parts | {self.saved_as.get(name, name): getattr(self, name) for name in self._learned()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            part.load_state_dict(state[name])
        for name in self._learned():
            setattr(self, name, state[self.saved_as.get(name, name)])

    def _parts(self) -> dict[str, "Fitted"]:
        return {name: part for name, part in vars(self).items() if isinstance(part, Fitted)}

    def _learned(self) -> list[str]:
        return [name for kind in type(self).__mro__ for name in get_annotations(kind) if name.endswith("_")]
