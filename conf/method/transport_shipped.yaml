# @package _global_
name: transport_shipped
method:
  _target_: steglight.methods.transport.Transport
