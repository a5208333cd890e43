"""How responses are drawn."""

import secrets
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, Field, ValidationError

from engine.core.errors import Option, Remedy, UserError, did_you_mean

Decoder = Literal["nucleus", "top-k", "temperature", "greedy", "beam", "stochastic-beam"]
DECODERS: tuple[Decoder, ...] = get_args(Decoder)
SAMPLING_OPTIONS = ("top_p", "top_k", "temperature")
OWN_DEFAULT: dict[str, dict[str, float]] = {
    "nucleus": {"top_p": 0.95},
    "top-k": {"top_k": 50},
    "temperature": {"temperature": 0.9},
    "greedy": {},
    "beam": {"beams": 4},
    "stochastic-beam": {"beams": 4},
}
GROUNDED_TEMPERATURE = 0.6  # Of the default decoder. It keeps a response nearer to its sources.
# The options that only some decoders take.
OWN_OPTIONS: dict[str, tuple[str, ...]] = dict.fromkeys(DECODERS, SAMPLING_OPTIONS) | {
    "greedy": (),
    "beam": ("beams", "length_penalty"),
    "stochastic-beam": ("beams",),
}
SPECIFIC = (*SAMPLING_OPTIONS, "beams", "length_penalty")
_SYMBOLS = {
    "top_p": "p",
    "top_k": "k",
    "temperature": "T",
    "beams": "width",
    "length_penalty": "length",
    "no_repeat": "no-repeat",
    "repetition_penalty": "repeat-penalty",
    "knn": "kNN",
}
_Stop = Annotated[str, Field(min_length=1)]


class Settings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """Settings say how a turn's responses are drawn. Build them with `choose`.

    Each field's description completes the sentence "It must be ...".
    """

    decoder: Decoder
    top_p: float | None = Field(None, gt=0, le=1, description="above 0 and at most 1")
    top_k: int | None = Field(None, ge=1, le=10**6, description="a whole number, 1 to 1,000,000")
    temperature: float | None = Field(None, ge=0, le=100, description="from 0 to 100")
    beams: int | None = Field(None, ge=1, le=32, description="a whole number, 1 to 32")
    length_penalty: float | None = Field(None, ge=-10, le=10, description="from -10 to 10")
    no_repeat: int | None = Field(None, ge=1, le=32, description="a whole number, 1 to 32")
    repetition_penalty: float | None = Field(None, gt=0, le=10, description="above 0, up to 10")
    knn: float | None = Field(None, gt=0, lt=1, description="above 0 and below 1, such as 0.05")
    # Whether respondents first read passages of their corpus, where a question has a subject.
    grounding: bool = Field(True, description="true or false")
    # None leaves it to the device: see `setup.with_defaults`.
    each: int | None = Field(None, ge=1, le=10**6, description="a whole number, 1 to 1,000,000")
    max_tokens: int = Field(64, ge=1, le=512, description="a whole number, 1 to 512")
    min_tokens: int = Field(0, ge=0, le=512, description="a whole number, 0 to 512")
    stop: _Stop | tuple[_Stop, ...] = Field(
        "sentence", description='"sentence", "none" or some text, or several of those'
    )
    seed: int = Field(
        default_factory=lambda: secrets.randbelow(10**6),
        ge=0,
        lt=2**63,
        description="a whole number, 0 to 2^63 - 1",
    )

    @classmethod
    def choose(cls, decoder: str | None = None, **options: Any) -> Self:
        """Combine a decoder's default with the options that are not None, and check the result."""
        given = {name: value for name, value in options.items() if value is not None}
        decoder = (decoder or _implied_decoder(given)).lower()
        if isinstance(stops := given.get("stop"), str | list | tuple):
            stops = [stops] if isinstance(stops, str) else stops
            stops = [s.replace("\\n", "\n") if isinstance(s, str) else s for s in stops]
            given["stop"] = stops[0] if len(stops) == 1 else stops or "none"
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
            cause = f"{_spoken(name)} is {given[name]!r}."
            if name == "each":  # No front end's name for it can be guessed from those words.
                raise UserError(
                    cause, Remedy("Set {} to {}.", Option(name), str(allowed))
                ) from None
            raise UserError(f"{cause} It must be {allowed}.") from None
        if settings.temperature == 0 and settings.samples:
            cleared = dict.fromkeys(SAMPLING_OPTIONS)
            settings = settings.model_copy(update={"decoder": "greedy", **cleared})
        settings._check_fit()
        return settings

    def changed(self, decoder: str | None = None, **options: Any) -> Self:
        """Return a copy with the options that are not None. A new decoder brings its default."""
        given = {name: value for name, value in options.items() if value is not None}
        if not decoder:  # The present one, unless the options are another's.
            fits = given.keys() & set(SPECIFIC) <= set(OWN_OPTIONS[self.decoder])
            decoder = self.decoder if fits else _implied_decoder(given)
        dropped = {"decoder"} if decoder.lower() == self.decoder else {"decoder", *SPECIFIC}
        return self.choose(decoder, **self.model_dump(exclude=dropped) | given)

    def _check_fit(self) -> None:
        for name in SPECIFIC:
            if name not in OWN_OPTIONS[self.decoder] and getattr(self, name) is not None:
                raise UserError(
                    f"{_spoken(name)} has no effect on {self.decoder} decoding. "
                    "Leave it out, or choose another decoder."
                )
        if "none" in self.stops and self.stops[1:]:
            raise UserError('The stop "none" cannot go with others. Leave it out.')
        if self.min_tokens > self.max_tokens:
            raise UserError(
                f"min-tokens ({self.min_tokens}) is above max-tokens ({self.max_tokens}). "
                "Lower the one or raise the other."
            )

    @property
    def samples(self) -> bool:
        """Whether each response is drawn alone. A stochastic beam's exclude each other."""
        return self.decoder not in ("greedy", "beam", "stochastic-beam")

    @property
    def stops(self) -> tuple[str, ...]:
        return (self.stop,) if isinstance(self.stop, str) else self.stop

    @property
    def reshapes(self) -> bool:
        """Whether anything changes the model's distribution before the decoder sees it."""
        return bool(self.no_repeat or self.repetition_penalty or self.knn)

    @property
    def testable(self) -> bool:
        """Whether responses are random draws. Top-k with k = 1 is greedy by another name."""
        return self.samples and self.top_k != 1

    @property
    def decoding(self) -> str:
        """The decoder and its options in a few words, such as "nucleus p=0.95"."""
        values = [
            f"{symbol}={value:g}"
            for name, symbol in _SYMBOLS.items()
            if (value := getattr(self, name)) is not None
        ]
        if self.stop != "sentence":
            values.append(f"stop={'|'.join(map(repr, self.stops))}")
        if not self.grounding:
            values.append("ungrounded")
        return " ".join([self.decoder, *values])

    def describe(self) -> str:
        """Describe the decoder, the number of responses and the seed on one line."""
        parts = [self.decoding]
        if self.samples and self.each:
            parts.append(f"{self.each:,} each")
        if self.decoder not in ("greedy", "beam"):
            parts.append(f"seed {self.seed}")
        return " · ".join(parts)


def _implied_decoder(options: dict[str, Any]) -> str:
    return "beam" if "beams" in options else "nucleus"


def _spoken(name: str) -> str:
    return "The number of responses" if name == "each" else name.replace("_", "-")
