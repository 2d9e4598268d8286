"""From a primitive to custom calls, for each platform and each shard."""
