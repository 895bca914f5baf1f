# One small Cassandra node. scripts/services fills in the words between at signs.
cluster_name: outcry
partitioner: org.apache.cassandra.dht.Murmur3Partitioner
endpoint_snitch: SimpleSnitch
storage_compatibility_mode: NONE

listen_address: @ADDRESS@
rpc_address: @ADDRESS@
native_transport_port: @CQL_PORT@
storage_port: @GOSSIP_PORT@
seed_provider:
  - class_name: org.apache.cassandra.locator.SimpleSeedProvider
    parameters:
      # A node that is not a seed itself exits if the first is slower to start.
      - seeds: 127.0.0.1:@GOSSIP_PORT@,@ADDRESS@:@GOSSIP_PORT@
# With fixed tokens and nothing to stream, all nodes can start at once.
num_tokens: 1
initial_token: "@TOKEN@"
auto_bootstrap: false

# The same port takes plain clients, and TLS ones that show a certificate.
client_encryption_options:
  enabled: true
  optional: true
  require_client_auth: true
  ssl_context_factory: {class_name: org.apache.cassandra.security.PEMBasedSslContextFactory}
  keystore: tls.pem
  truststore: tls.pem

# The default answers a write up to 10 s before it is on disk.
commitlog_sync: batch
commitlog_total_space: 1024MiB
# Half the round trips of v1, and serial reads do not get in each other's way.
paxos_variant: v2

auto_snapshot: false
dynamic_snitch: false
key_cache_size: 16MiB
counter_cache_size: 0MiB
memtable_allocation_type: offheap_objects
memtable_offheap_space: 512MiB
concurrent_compactors: 1
concurrent_reads: 8
concurrent_writes: 16
