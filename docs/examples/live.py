"""A trained run in a Python program, through `foregrad stream`. It prints each record as soon as it is known.

python3 live.py RUN < rows.csv                       a row of features on each line
python3 live.py RUN WIDTH HEIGHT FPS < frames.rgb    raw frames, as from: ffmpeg -i IN -f rawvideo -pix_fmt rgb24 -
"""

import json
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from subprocess import PIPE, CalledProcessError, Popen
from typing import IO, Any


def send(steps: Iterable[bytes], pipe: IO[bytes]) -> None:
    with pipe:  # closing it ends the video
        for step in steps:
            pipe.write(step)
            pipe.flush()


def records(run: str, steps: Iterable[bytes], *flags: str) -> Iterator[dict[str, Any]]:
    """Each step is a line of numbers or, with the flags --frames and --rate, the bytes of a frame."""
    with Popen(["foregrad", "stream", run, "-", *flags], stdin=PIPE, stdout=PIPE) as stream, ThreadPoolExecutor() as pool:
        assert stream.stdin and stream.stdout
        sending = pool.submit(send, steps, stream.stdin)  # in a thread, or the two pipes could wait for each other
        try:
            yield from map(json.loads, stream.stdout)
        except BaseException:  # the caller has left its loop
            stream.terminate()
            raise
    if stream.returncode != 0:
        raise CalledProcessError(stream.returncode, stream.args)
    sending.result()  # raises whatever `steps` raised


if __name__ == "__main__":
    if len(sys.argv) == 2:
        found = records(sys.argv[1], sys.stdin.buffer)
    else:
        run, width, height, rate = sys.argv[1:]
        frames = iter(lambda: sys.stdin.buffer.read(3 * int(width) * int(height)), b"")
        found = records(run, frames, "--frames", f"{width}x{height}", "--rate", rate)
    for record in found:
        print(json.dumps(record), flush=True)
