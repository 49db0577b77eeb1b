"""Cut long text down to the part that matters."""

import re

MAX_LINE = 400
BEFORE, AFTER = 4, 12
STEP_END = 25

_NOISE = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ?|\x1b\[[0-9;?]*[A-Za-z]|\r", re.MULTILINE)
_STEP = "##[group]Run "
_FAILED_STEP = "##[error]"
_ERROR = re.compile(
    r"\bFAIL(ED|URE|URES)?\b|\bERROR\b|\b(error|fatal|panic)(\[\w+\]| [A-Z]+\d+)?:|\w(Error|Exception)\b[:(]|"
    r"^\s*(E {2,}|not ok |Error:|●|✕|✗|✖)|Traceback \(|panicked at|npm (ERR!|error)|"
    r"Segmentation fault|\*\*\* "
)


def clip(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]}\n[{len(text) - limit} characters left out]\n{text[-limit // 2 :]}"


def plain(log: str) -> str:
    """Without the runner's time stamps, and without colours."""
    return _NOISE.sub("", log)


def error_part(log: str, limit: int) -> str:
    """The first errors of the step that failed, and that step's end. What follows it is clean-up."""
    lines = log.splitlines()
    marks = [n for n, line in enumerate(lines) if line.startswith(_FAILED_STEP)]
    exits = [n for n in marks if "exit code" in lines[n]]
    end = (exits[-1] if exits else marks[-1] if marks else len(lines) - 1) + 1
    start = next((n for n in range(end - 1, -1, -1) if lines[n].startswith(_STEP)), 0)
    kept: dict[int, str] = {}

    def keep(numbers: range, room: int) -> int:
        for n in numbers:
            if start <= n < end and n not in kept and room > 0:
                kept[n] = lines[n][:MAX_LINE]
                room -= len(kept[n]) + 1
        return room

    keep(range(start, start + 1), limit)
    keep(range(end - 1, end - 1 - STEP_END, -1), limit // 3)
    room = limit - sum(map(len, kept.values()))
    for n in range(start, end):
        if room <= 0:
            break
        if lines[n].startswith(_FAILED_STEP) or _ERROR.search(lines[n][:MAX_LINE]):
            room = keep(range(n - BEFORE, n + AFTER + 1), keep(range(n, n + 1), room))
    return "\n".join(kept[n] if n - 1 in kept or n == start else f"[...]\n{kept[n]}" for n in sorted(kept))
