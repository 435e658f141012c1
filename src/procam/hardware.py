"""How a device is named, to users and in results."""

import torch

from procam.compute import has_bfloat16
from procam.text import counted


def device_label(device: torch.device) -> str:
    hardware = counted(torch.get_num_threads(), "thread")
    if device.type == "cuda":
        hardware = torch.cuda.get_device_name(device)
    return f"{device.type} ({hardware}{', bfloat16' * has_bfloat16(device)})"
