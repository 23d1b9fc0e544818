"""Questions asked of single runs: what else says this, what else failed like this, and what differs."""
