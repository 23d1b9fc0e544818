"""Which decision branches and paths succeed, and which steps need a check in front."""

from misstep_analysis.routes.advising import list_routes, refresh_routes
from misstep_analysis.routes.model import Branch, Fork

__all__ = ["Branch", "Fork", "list_routes", "refresh_routes"]
