"""The activities of `StatefulSetRollout`."""
