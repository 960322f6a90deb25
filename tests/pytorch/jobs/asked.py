"""Trains on a second thread, while the main one waits for it, until the file "end" appears. Says
"on" and "off" as PyTorch gains and loses its global callbacks."""

import ctypes
import os
import threading
import time

import torch
from torch import nn

has_callbacks = ctypes.CDLL("libtorch_cpu.so")._ZN2at18hasGlobalCallbacksEv
has_callbacks.restype = ctypes.c_bool


def train():
    model = nn.Sequential(nn.Linear(8, 16), nn.Tanh()).cuda()
    was_on = None
    while not os.path.exists("end"):
        loss = model(torch.ones(4, 8, device="cuda")).sum()
        loss.backward()
        torch.cuda.synchronize()
        if (is_on := has_callbacks()) != was_on:
            was_on = is_on
            print("on" if was_on else "off", flush=True)
        time.sleep(0.01)


worker = threading.Thread(target=train)
worker.start()
worker.join()
