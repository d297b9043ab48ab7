"""What more than one kind of part uses."""
