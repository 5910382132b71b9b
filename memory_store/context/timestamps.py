"""The mark that `Policy.timestamps` puts on the message with which the talk resumes."""

from datetime import datetime, timedelta

from memory_store.formats import Message, content_of, with_prefix
from memory_store.text import is_chinese

PAUSE = timedelta(hours=1)
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def marked(message: Message, said: datetime, pause: timedelta) -> Message:
    """The message behind a line that says when it was said, and how long after the one before."""
    count, unit = (pause.days, 1) if pause.days >= 2 else (pause // timedelta(hours=1), 0)
    day, time = said.date().isoformat(), f"{said:%H:%M} UTC{said:%z}".removesuffix("+0000")
    if is_chinese(content_of(message).text[:200]):
        gap = f"{count} {('小时', '天')[unit]}"
        mark = f"[{day} 周{'一二三四五六日'[said.weekday()]} {time}，距上一条消息 {gap}]"
    else:
        gap = f"{count} {('hour', 'day')[unit]}{'s' * (count > 1)}"
        mark = f"[{_WEEKDAYS[said.weekday()]} {day} {time}, {gap} after the last message]"
    return with_prefix(message, f"{mark}\n")
