"""Training and testing under mmengine's Runner."""
