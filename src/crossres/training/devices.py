"""The device that trains. Ask only where training starts: the host that submits a job may have no GPU."""

import torch

from crossres.nn.checks import check_choice

ACCELERATORS = ("auto", "cpu", "gpu")


def training_device(accelerator: str) -> torch.device:
    """The device for ``trainer.accelerator``. A GPU has run a kernel before it is returned."""
    check_choice("trainer.accelerator", accelerator, ACCELERATORS)
    if accelerator == "cpu" or (accelerator == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        remedy = "on Slurm, add hydra.launcher.gpus_per_node=1" if torch.version.cuda else "install a CUDA build of it"
        raise ValueError(f"trainer.accelerator is gpu, but torch {torch.__version__} sees no CUDA device; {remedy}")
    try:
        torch.ones(1, device="cuda").item()
    except RuntimeError as error:
        if "no kernel image" not in str(error):
            raise
        raise ValueError(_missing_kernels()) from error
    return torch.device("cuda")


def _missing_kernels() -> str:
    major, minor = torch.cuda.get_device_capability()
    built = torch.cuda.get_arch_list()
    too_old = all(10 * major + minor < int("".join(filter(str.isdigit, name))) for name in built)
    return (
        f"torch {torch.__version__} has kernels for {', '.join(built)}, but none for this "
        f"{torch.cuda.get_device_name()} (sm_{major}{minor}); install a build of torch for "
        f"{'an older' if too_old else 'a newer'} CUDA than {torch.version.cuda} from "
        "https://pytorch.org/get-started/locally, or set trainer.accelerator=cpu"
    )
