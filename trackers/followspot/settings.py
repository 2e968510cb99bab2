"""The base of every tracker's settings."""

from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from followspot.errors import SettingsError


class Settings(BaseModel):
    """Typed, frozen and bounded: callers of the service can set every field."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    presets: ClassVar[dict[str, dict[str, Any]]] = {}
    """For each value of a `preset` field, the defaults that it replaces."""

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, given: dict[str, Any]) -> dict[str, Any]:
        return cls.presets.get(str(given.get("preset")), {}) | given

    @classmethod
    def parse(cls, given: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            faults = [
                f"unknown setting {fault['loc'][0]!r} (known: {', '.join(cls.model_fields)})"
                if fault["type"] == "extra_forbidden"
                else f"{'.'.join(map(str, fault['loc'])) or 'settings'}: {fault['msg']}"
                for fault in error.errors()[:3]
            ]
            raise SettingsError("; ".join(faults)) from None
