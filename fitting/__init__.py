"""Fits the weights in `rpca_video/foreground/weights.npz`; `fitting/run` does all of it."""

# The labelled sequences. Those of one scene are in one half.
HALVES = {
    "a": (
        "Board",
        "CaVignal",
        "HighwayI",
        "canoe",
        "office",
        "Foliage",
        "daylight",
        "fog",
        "peopleInShade",
        "wake",
    ),
    "b": (
        "CAVIAR2",
        "HallAndMonitor",
        "HumanBody2",
        "highway",
        "traffic",
        "caribou",
        "fall",
        "longShadow",
        "thermal",
        "snow",
        "waves",
    ),
}
