"""Which of the passes before the splitter run."""

from explorer.fusion.settings import Settings
from explorer.graph.data import table

EXPANDER = "cluster.graph_kernel_expander"
CLUSTER = "cluster.graph_kernel_cluster"
EXTEND_OUTPUTS = "split.extend_output_for_update_state"


def pass_numbers(release: str) -> dict[str, str]:
    """The number of each modelled pass, by name."""
    return {name: entry["number"][release] for name, entry in table("fusion/cluster/passes").items()}


def passes_on(settings: Settings) -> tuple[str, ...]:
    """The names of the passes that run, in order."""
    if settings["opt_level"] == 0:
        return ()
    numbers = pass_numbers(settings.release.name)

    def runs(name: str) -> bool:
        spellings = {name, numbers[name]}
        if settings["opt_level"] >= table("fusion/cluster/passes")[name]["level"]:
            return spellings.isdisjoint(settings["disable_pass"])
        return not spellings.isdisjoint(settings["enable_pass"])

    return tuple(sorted(filter(runs, numbers), key=numbers.__getitem__))
