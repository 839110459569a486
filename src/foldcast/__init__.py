"""foldcast keeps a market forecast fresh, and tells the truth about its score."""

from foldcast.environment import silence_telemetry

silence_telemetry()
