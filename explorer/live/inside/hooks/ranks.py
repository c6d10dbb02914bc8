"""Finds this process's place in a distributed job. Without the devices, a rank compiles without its peers."""

import os
import time

_RANK = ("MS_NODE_ID", "OMPI_COMM_WORLD_RANK", "RANK_ID")
_SIZE = ("MS_WORKER_NUM", "OMPI_COMM_WORLD_SIZE", "RANK_SIZE")
_CLUSTER = ("MS_ROLE", "MS_SCHED_HOST", "MS_SCHED_PORT", "MS_WORKER_NUM", "MS_NODE_ID", "RANK_TABLE_FILE")
_SECONDS_FOR_PEERS_TO_START = 3

place = {"rank": None, "size": None, "is_followed": True}


def settle(settings):
    """Returns the rank, the number of ranks, and whether the explorer follows this one."""
    rank, size = _number(_RANK), _number(_SIZE)
    if os.environ.get("MS_ROLE") == "MS_SCHED":
        place.update(is_followed=False)
    elif rank is not None and size and size > 1:
        place.update(rank=rank, size=size, is_followed=_is_followed(rank, settings))
    if settings.get("stand_ins") and not place["is_followed"]:
        os._exit(0)
    if settings.get("stand_ins") and place["size"]:
        for name in list(os.environ):
            if name in _CLUSTER or name.startswith("OMPI_"):
                del os.environ[name]
        simulate()
    return place


def simulate():
    os.environ.update(
        MS_SIMULATION_LEVEL="1", RANK_ID=str(place["rank"] or 0), RANK_SIZE=str(place["size"] or 1)
    )


def _number(names):
    return next((int(os.environ[name]) for name in names if os.environ.get(name, "").isdigit()), None)


def _is_followed(rank, settings):
    folder, wanted = os.path.join(settings["exchange"], "ranks"), settings.get("rank")
    open(os.path.join(folder, str(rank)), "w").close()
    if wanted is not None:
        return wanted in (rank, "all")
    deadline = time.monotonic() + _SECONDS_FOR_PEERS_TO_START
    while rank and rank == min(map(int, os.listdir(folder))) and time.monotonic() < deadline:
        time.sleep(0.05)
    return rank == min(map(int, os.listdir(folder)))
