"""Simulated agent systems with planted faults and healthy look-alikes, exported as plain OTLP."""

from benchmarks.simulated import delegation, pipeline, support

SYSTEMS = {"support": support.SYSTEM, "pipeline": pipeline.SYSTEM, "delegation": delegation.SYSTEM}
