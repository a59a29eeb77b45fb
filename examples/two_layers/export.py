"""Prints the function @model of model.mlir. It needs `pip install torch torch-mlir`."""

import torch
from torch import Tensor
from torch.nn.functional import linear
from torch_mlir import fx

FP8 = torch.float8_e4m3fn


class Model(torch.nn.Module):
    def forward(
        self, x: Tensor, w1: Tensor, scale1: Tensor, bias1: Tensor, w2: Tensor, scale2: Tensor
    ) -> Tensor:
        hidden = linear(x.float(), w1.float() * scale1, bias1).relu()
        hidden = hidden.clamp(max=448).to(FP8)
        return linear(hidden.float(), w2.float() * scale2)


if __name__ == "__main__":
    x, w1, w2 = (torch.ones(shape).to(FP8) for shape in ((4, 256), (128, 256), (4, 128)))
    arguments = x, w1, torch.ones(128, 1), torch.ones(128), w2, torch.ones(())
    print(
        fx.export_and_import(
            Model(), *arguments, output_type="linalg-on-tensors", func_name="model"
        )
    )
