"""How responses are drawn."""

import secrets
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, Field, ValidationError

from engine.errors import UserError, did_you_mean

Decoder = Literal["nucleus", "top-k", "temperature", "greedy", "beam"]
DECODERS: tuple[Decoder, ...] = get_args(Decoder)
SAMPLING_OPTIONS = ("top_p", "top_k", "temperature")
OWN_DEFAULT: dict[str, dict[str, float]] = {
    "nucleus": {"top_p": 0.95},
    "top-k": {"top_k": 50},
    "temperature": {"temperature": 0.9},
    "greedy": {},
    "beam": {"beams": 4},
}


class Settings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """Build these with `choose`. Each description completes the sentence "It must be ..."."""

    decoder: Decoder
    top_p: float | None = Field(None, gt=0, le=1, description="above 0 and at most 1")
    top_k: int | None = Field(None, ge=1, le=10**6, description="a whole number, 1 to 1,000,000")
    temperature: float | None = Field(None, ge=0, le=100, description="from 0 to 100")
    beams: int | None = Field(None, ge=1, le=32, description="a whole number, 1 to 32")
    # None leaves it to the device: see `Survey.draft`.
    each: int | None = Field(None, ge=1, le=10**6, description="a whole number, 1 to 1,000,000")
    max_tokens: int = Field(64, ge=1, le=512, description="a whole number, 1 to 512")
    min_tokens: int = Field(0, ge=0, le=512, description="a whole number, 0 to 512")
    stop: str = Field("sentence", min_length=1, description='"sentence", "none" or some text')
    seed: int = Field(
        default_factory=lambda: secrets.randbelow(10**6),
        ge=0,
        lt=2**63,
        description="a whole number, 0 to 2^63 - 1",
    )

    @classmethod
    def choose(cls, decoder: str | None = None, **options: Any) -> Self:
        """A decoder's own default, combined with the options that are not None."""
        given = {name: value for name, value in options.items() if value is not None}
        decoder = (decoder or ("beam" if "beams" in given else "nucleus")).lower()
        if decoder not in DECODERS:
            raise UserError(
                f'There is no decoder "{decoder}".{did_you_mean(decoder, DECODERS)} '
                f"The decoders are {', '.join(DECODERS)}."
            )
        try:
            settings = cls.model_validate({"decoder": decoder, **OWN_DEFAULT[decoder], **given})
        except ValidationError as error:
            name = str(error.errors()[0]["loc"][0])
            if name not in cls.model_fields:
                hint, known = did_you_mean(name, cls.model_fields), ", ".join(cls.model_fields)
                raise UserError(f'There is no setting "{name}".{hint} There are {known}.') from None
            allowed = cls.model_fields[name].description
            raise UserError(f"{_spoken(name)} is {given[name]!r}. It must be {allowed}.") from None
        if settings.temperature == 0 and decoder != "beam":
            cleared = dict.fromkeys(SAMPLING_OPTIONS)
            settings = settings.model_copy(update={"decoder": "greedy", **cleared})
        settings._check_fit()
        return settings

    def changed(self, decoder: str | None = None, **options: Any) -> Self:
        """With the options that are not None. Another decoder brings only its own default."""
        given = {name: value for name, value in options.items() if value is not None}
        usable = self.samples or not given.keys() & set(SAMPLING_OPTIONS)
        decoder = (
            decoder or ("beam" if "beams" in given else self.decoder if usable else "nucleus")
        ).lower()
        own = {"decoder"} if decoder == self.decoder else {"decoder", "beams", *SAMPLING_OPTIONS}
        return self.choose(decoder, **self.model_dump(exclude=own) | given)

    def _check_fit(self) -> None:
        unused = [] if self.samples else list(SAMPLING_OPTIONS)
        for name in unused + ["beams"] * (self.decoder != "beam"):
            if getattr(self, name) is not None:
                raise UserError(
                    f"{_spoken(name)} has no effect on {self.decoder} decoding. "
                    "Leave it out, or choose another decoder."
                )
        if self.min_tokens > self.max_tokens:
            raise UserError(
                f"min-tokens ({self.min_tokens}) is above max-tokens ({self.max_tokens}). "
                "Lower the one or raise the other."
            )

    @property
    def samples(self) -> bool:
        return self.decoder not in ("greedy", "beam")

    @property
    def testable(self) -> bool:
        """Whether responses are random draws. Top-k with k = 1 is greedy by another name."""
        return self.samples and self.top_k != 1

    @property
    def decoding(self) -> str:
        symbols = {"top_p": "p", "top_k": "k", "temperature": "T", "beams": "width"}
        values = [
            f"{symbol}={value:g}"
            for name, symbol in symbols.items()
            if (value := getattr(self, name)) is not None
        ]
        return " ".join([self.decoder, *values])

    def describe(self) -> str:
        parts = [self.decoding]
        if self.samples and self.each:
            parts.append(f"{self.each:,} each")
        if self.samples:
            parts.append(f"seed {self.seed}")
        return " · ".join(parts)


def _spoken(name: str) -> str:
    return "The number of responses (-n)" if name == "each" else name.replace("_", "-")
