"""Each tool's latency and errors, judged against its own past."""

from misstep_analysis.tool_health.model import ToolHealth
from misstep_analysis.tool_health.register import list_tools, refresh_tools

__all__ = ["ToolHealth", "list_tools", "refresh_tools"]
