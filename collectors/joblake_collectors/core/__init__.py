"""What every source shares: streams, limits, live connections and the registry of formats."""
