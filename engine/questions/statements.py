"""Statements, which a text can be for or against."""

from engine.core.errors import UserError


def statement_about(target: str) -> str:
    """Turn a bare target, such as "abortion" or "the parking", into the statement to read by.

    The view reader was fitted on exactly this wording.
    """
    target = target.strip().rstrip(".?!").strip()
    if not target:
        raise UserError('The topic is empty. Name one, such as "school uniforms".')
    return f"I am in favor of {target}."
