"""Each module has a `router`, a `misstep_api.web.routing.Router`."""
