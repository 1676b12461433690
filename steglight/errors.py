"""Everything that can be wrong with a user's input. The commands print these as one line."""


class SteglightError(Exception):
    """Base of all errors whose message tells the user the cause."""


class BadSetting(SteglightError, ValueError):
    """An argument or a config value that cannot work."""


class BadData(SteglightError):
    """A data set, model file or run folder that cannot be used."""


class BadImage(SteglightError, ValueError):
    """An array or file that is not an image of a supported kind."""


class BadOutput(SteglightError):
    """An output file that would lose something."""


class NoRoom(SteglightError):
    """The cover cannot carry what was asked of it."""


class PayloadTooLarge(NoRoom):
    def __init__(self, size: int, capacity: int) -> None:
        super().__init__(size, capacity)
        self.size = size
        self.capacity = capacity

    def __str__(self) -> str:
        return f"the payload of {self.size:,} bytes is too large: {self.capacity:,} bytes fit"


class NoPayload(SteglightError):
    """The image holds nothing that this method can read."""


class PassphraseRequired(SteglightError):
    """The image holds a sealed payload, and no passphrase was given."""


class CheckFailed(SteglightError):
    """The passphrase is wrong, or the image was altered."""


class WrongModel(SteglightError):
    """The stego was made with another model."""


class NotSealed(SteglightError):
    """A passphrase was given, and the payload is a public one that anybody could have written."""


class NewerFormat(SteglightError):
    """The data was made by a later release."""

    def __init__(self, what: object, version: int) -> None:
        super().__init__(what, version)

    def __str__(self) -> str:
        what, version = self.args
        return f"{what} is in format {version}: it needs a later steglight, or it was altered"


class TrainingDiverged(SteglightError):
    """The loss is no longer finite."""
