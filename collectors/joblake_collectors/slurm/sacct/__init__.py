"""The parts that the sacct readers share: fields, layouts, splitting and typing."""
