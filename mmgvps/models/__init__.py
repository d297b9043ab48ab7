"""The network, its losses and the tracker."""
