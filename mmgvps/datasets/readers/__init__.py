"""One reader per data set layout. They import neither torch nor mmengine."""
