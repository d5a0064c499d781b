"""What the hooks do: calls, operators, attributes and items in followed code."""
