"""Writes the event file that Offramp's TensorBoard encoder must match byte for byte.

Needs `pip install tensorboard`; the committed file was made with 2.22.0. Run: python tools/python/tensorboard_fixture.py
"""

from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

OUTPUT = Path(__file__).resolve().parents[2] / "packages/report/test/fixtures/tensorboard-events.bin"
START = 1_700_000_000.25


def scalars(wall_time: float, step: int, values: dict[str, float]) -> Event:
    summary = Summary(value=[Summary.Value(tag=tag, simple_value=value) for tag, value in values.items()])
    return Event(wall_time=wall_time, step=step, summary=summary)


def main() -> None:
    events = [
        Event(wall_time=START, file_version="brain.Event:2"),
        Event(wall_time=START, session_log=SessionLog(status=SessionLog.START)),
        scalars(START + 1, 0, {"val/loss": 8.3}),
        scalars(START + 2, 128, {"train/loss": 0.0, "train/learning_rate": 3e-4, "diverged": float("nan")}),
        scalars(START + 3, 2**40 + 1, {"é€" * 30: -1.5}),
    ]
    with OUTPUT.open("wb") as file:
        writer = RecordWriter(file)
        for event in events:
            writer.write(event.SerializeToString())


if __name__ == "__main__":
    main()
