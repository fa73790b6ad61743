"""The same two tiny videos' features in every container that users bring, written by the real libraries.

    python stores.py FOLDER RUN    # RUN is a HAT run, which is saved again as its authors save theirs
"""

import pickle
import sys
from collections import OrderedDict, defaultdict
from pathlib import Path

import h5py
import lmdb
import numpy as np
import torch
from safetensors.torch import load_file, save_file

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


def write_ordinary_files(folder):
    """Each holds the numbers 0 to 19, in another way."""
    x = VIDEOS["a"] + 3
    beside = {"valid": np.ones((5, 4), bool), "video": np.array("a.mp4"), "timestamps": np.ones((5, 2))}
    np.savez(place(folder, "beside.npz"), x=x, notes=np.array({"fps": 30}), **beside)
    save_file({"x": torch.tensor(x), "valid": torch.ones(5, 4, dtype=torch.bool)}, folder / "beside.safetensors")
    more = {"none": np.zeros(0, "f4"), "tags": {"a"}, "names": np.array(["a", None]), "size": torch.Size([5, 4])}
    for protocol in (2, 4):
        content = defaultdict(list, feats=x.astype(">i2"), **beside, **more)
        (folder / f"defaultdict-{protocol}.pkl").write_bytes(pickle.dumps(content, protocol=protocol))
        view = torch.tensor(np.concatenate([x[:1], x]).T.copy()).T[1:]
        (folder / f"tensor-{protocol}.pkl").write_bytes(pickle.dumps({"feats": view}, protocol=protocol))
    for kind in ("int8", "int16", "uint16"):
        torch.save(torch.tensor(x).to(getattr(torch, kind)), folder / f"{kind}.pt")


def write_odd_hdf5(folder):
    """A video's name says how it is stored. Those that are sound hold the features of a."""
    x = VIDEOS["a"]
    with h5py.File(place(folder, "shard.h5"), "w") as shard:
        shard["padding"] = np.ones(100, "f4")
        shard["feats"] = x
    with h5py.File(folder / "odd.h5", "w") as file:
        file["external"] = h5py.ExternalLink("shard.h5", "/feats")
        file["i3d/train/Grouped.mp4"] = x
        file["dangling"] = h5py.SoftLink("/gone")
        file["lost_file"] = h5py.ExternalLink("gone.h5", "/feats")
        file.create_dataset("unwritten", x.shape, "f4")
        file.create_dataset("some_chunks", x.shape, "f4", chunks=(2, 4))[:2] = x[:2]
        file.create_dataset("some_rows", (20, 4), "f4")[:5] = x
        file.create_dataset("lzf", data=np.ones((50, 4), "f4"), compression="lzf")
        for name, source, rows in (("virtual", "shard.h5", 5), ("lost_source", "gone.h5", 5), ("gap", "shard.h5", 6)):
            layout = h5py.VirtualLayout((rows, 4), "f4")
            layout[:5] = h5py.VirtualSource(source, "feats", x.shape)
            file.create_virtual_dataset(name, layout)


def write_half_lmdb(folder):
    with lmdb.open(str(folder), lock=False) as database, database.begin(write=True) as rows:
        for i, row in enumerate(np.sin(np.arange(80)).reshape(10, 8).astype("f2")):
            rows.put(f"A.mp4_frame_{i + 1:010d}.jpg".encode(), row.tobytes())


def write_checkpoints(folder, run):
    for name in ("model", "suppression"):
        weights = OrderedDict(load_file(run / f"{name}.safetensors"))
        weights._metadata = OrderedDict({"": {"version": 1}})
        torch.save({"epoch": 5, "state_dict": weights}, folder / f"{name}.pth.tar")


if __name__ == "__main__":
    write_features(Path(sys.argv[1]))
    write_ordinary_files(Path(sys.argv[1]) / "ordinary")
    write_odd_hdf5(Path(sys.argv[1]) / "odd")
    write_half_lmdb(Path(sys.argv[1]) / "lmdb-float16")
    write_checkpoints(Path(sys.argv[1]), Path(sys.argv[2]))
