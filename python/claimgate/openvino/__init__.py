"""OpenVINO's engines. docs/openvino.md describes them."""
