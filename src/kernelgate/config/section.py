"""What every section of the config is made of."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

# One value where a list is expected is taken as a list of one.
Strings = Annotated[list[str], "one or more"]
# A string is split as a shell would split it.
Words = Annotated[list[str], "words"]


@dataclass(kw_only=True)
class Section:
    __pydantic_config__: ClassVar[dict[str, Any]] = {
        "extra": "forbid",
        "coerce_numbers_to_str": True,
        "allow_inf_nan": False,
    }
