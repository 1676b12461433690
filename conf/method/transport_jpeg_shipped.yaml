# @package _global_
name: transport_jpeg_shipped
method:
  _target_: steglight.methods.transport.jpeg.JpegTransport
