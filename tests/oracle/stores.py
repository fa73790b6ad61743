"""The same two tiny videos' features in every container that users bring, written by the real libraries.

    python stores.py FOLDER RUN    # RUN is a HAT run, which is saved again as its authors save theirs
"""

import pickle
import sys
from collections import OrderedDict
from pathlib import Path

import h5py
import lmdb
import numpy as np
import torch
from safetensors.torch import load_file

VIDEOS = {"a": np.arange(20, dtype="f4").reshape(5, 4) - 3, "b": np.arange(28, dtype="f4").reshape(7, 4) / 4}
STREAMS = {name: {"rgb": x[:, :2].copy(), "flow": x[:, 2:].astype("f8")} for name, x in VIDEOS.items()}


def place(folder, name):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    return folder / name


def write_features(folder):
    for name, x in VIDEOS.items():
        np.savez(place(folder, f"npz/{name}.npz"), feats=x, fps=30)
        one_more = np.concatenate([x[:, :2], x[:1, :2]])
        np.savez_compressed(place(folder, f"npz-streams/{name}.npz"), rgb=one_more, flow=x[:, 2:])
        wider = torch.cat([torch.ones(1, len(x)), torch.tensor(x).T]).half()
        torch.save(wider[1:].T, place(folder, f"pt/{name}.pt"))  # with an offset and strides
        np.savetxt(place(folder, f"csv/{name}.csv"), x, "%g", ",", header="f0,f1,f2,f3", comments="")
        for stream in ("rgb", "flow"):
            with h5py.File(place(folder, f"h5/{stream}.h5"), "w" if name == "a" else "a") as file:
                file.create_dataset(name, data=STREAMS[name][stream], compression="gzip" if name == "a" else None)
        place(folder, f"pickles/subset-{name}.pickle").write_bytes(pickle.dumps({name: STREAMS[name]}, protocol=4))
    for protocol in (2, 3, 5):
        by_column = {name: np.asfortranarray(x) for name, x in VIDEOS.items()}
        place(folder, f"protocol-{protocol}.pkl").write_bytes(pickle.dumps(by_column, protocol=protocol))

    with lmdb.open(str(folder / "lmdb"), lock=False) as database, database.begin(write=True) as rows:
        for name, x in VIDEOS.items():
            for i, row in enumerate(x):
                rows.put(f"{name}_frame_{i + 1:010d}.jpg".encode(), row.tobytes())
        for frame in (2, 20):
            rows.put(f"sparse_frame_{frame:010d}.jpg".encode(), np.full(4, frame, "f4").tobytes())


def write_checkpoints(folder, run):
    for name in ("model", "suppression"):
        weights = OrderedDict(load_file(run / f"{name}.safetensors"))
        weights._metadata = OrderedDict({"": {"version": 1}})
        torch.save({"epoch": 5, "state_dict": weights}, folder / f"{name}.pth.tar")


if __name__ == "__main__":
    write_features(Path(sys.argv[1]))
    write_checkpoints(Path(sys.argv[1]), Path(sys.argv[2]))
