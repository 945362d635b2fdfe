"""What `joblake doctor` checks, and how it says to repair each problem."""
