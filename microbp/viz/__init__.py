"""Pictures that teach: the graph, the network, and a step-by-step lesson."""

from microbp.viz.graph import draw
from microbp.viz.lesson import Lesson, explain
from microbp.viz.network import draw_network
from microbp.viz.picture import GraphPicture, NetworkPicture

__all__ = ["GraphPicture", "Lesson", "NetworkPicture", "draw", "draw_network", "explain"]
