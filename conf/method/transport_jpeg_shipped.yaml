# @package _global_
name: transport_jpeg_shipped
shipped: transport_jpeg
method:
  _target_: steglight.methods.transport.jpeg.JpegTransport
