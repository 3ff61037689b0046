"""The base of every setting that a user writes or a reference stores."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

Positive = Annotated[float, Field(gt=0)]
Index = Annotated[int, Field(ge=0)]


class Settings(BaseModel):
    """Frozen settings that refuse unknown keys. The manual and editors show each key's docstring."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)
