# @package _global_
name: transport_shipped
shipped: transport
method:
  _target_: steglight.methods.transport.Transport
