"""The library's errors, reworded so that their remedies name options instead of Python arguments."""

import re
import shlex

_FLAGS = {
    "header=True": "--header",
    "header=False": "--no-header",
    "dayfirst=True": "--dayfirst",
    "dayfirst=False": "--monthfirst",
    "quotes=True": "--quotes",
    "quotes=False": "--no-quotes",
    "keep_case=True": "--keep-case",
}
_FLAG = re.compile(rf"\b({'|'.join(_FLAGS)})\b")
_VALUE = re.compile(r"""\b(decimal|device|encoding|feedback|metric|separator|sheet|task)=(['"])(.+?)\2""")
_KIND = re.compile(r"""\bkinds=\{(['"]?)(.*?)\1: ('\w+'|\[.*?\])\}""")
_ROLE = re.compile(
    r"""(?:(?<=[Pp]ass |with )|(?<= or ))(user|item|rating|time|title)=(?:(False)|(['"])(.*?)\3)?"""
)


def in_option_terms(message: str) -> str:
    """Return a message that speaks of options.

    >>> in_option_terms("Say which with header=False, or kinds={'T shirt': ['S', 'M']}")
    "Say which with --no-header, or --kind 'T shirt=S,M'."
    >>> in_option_terms("Choose with user=. If so, pass rating='My stars' or feedback='counts'.")
    "Choose with --user-column. If so, pass --rating-column 'My stars' or --feedback counts."
    """
    message = _FLAG.sub(lambda match: _FLAGS[match[1]], message)
    message = _VALUE.sub(
        lambda match: f"--{match[1]} {match[3] if match[3].isalnum() else repr(match[3])}", message
    )
    message = _ROLE.sub(_role_option, _KIND.sub(_kind_option, message))
    return message if message.endswith((".", "?", "?)")) else f"{message}."


def _kind_option(match: re.Match[str]) -> str:
    kind = re.sub(r"[\[\]' ]", "", match[3])
    return f"--kind {shlex.quote(f'{match[2]}={kind}')}"


def _role_option(match: re.Match[str]) -> str:
    value = "none" if match[2] else match[4]
    return f"--{match[1]}-column" + (f" {shlex.quote(value)}" if value else "")
