"""What a table is for: its inputs, its targets, its checks and its splits."""
