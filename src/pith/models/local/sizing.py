"""Whether a model fits a machine, and with how large a window in RAM. On a GPU, llama.cpp's --fit lays it out."""

from pith.core.messages import Value

GIB = 1 << 30
LEAST_WINDOW = 16_384
LARGEST_CPU_WINDOW = 32_768  # its memory is taken at the start, and a CPU needs over ten minutes to read this much
RAM_SHARE = 0.75  # the rest is for the system, an editor and a build
METAL_SHARE = 2 / 3  # the working set that macOS allows the GPU, up to 32 GB
VIDEO_RESERVE = GIB  # for the desktop
BUFFERS = 3 * GIB // 4  # llama.cpp's own working memory


class Machine(Value):
    ram: int
    video: int = 0  # memory that is not shared with `ram`
    gpu: str = ""  # "metal", "cuda" or "vulkan"
    free: int | None = None  # of `ram`, just now

    @property
    def has_strong_gpu(self) -> bool:
        """An integrated GPU is no reason to accept a build that is slow on the CPU."""
        return bool(self.video) or self.gpu in ("metal", "cuda")


class Shape(Value):
    weights: int  # bytes
    per_token: int  # bytes of cache
    window: int  # as trained
    hybrid: bool = False  # some layers are recurrent or have a sliding window, so its cache cannot be rewound


def needs(shape: Shape) -> int:
    return shape.weights + BUFFERS + shape.per_token * min(LEAST_WINDOW, shape.window)


def room(machine: Machine) -> int:
    share = METAL_SHARE if machine.gpu == "metal" and machine.ram <= 32 * GIB else RAM_SHARE
    return int(machine.ram * share) + max(0, machine.video - VIDEO_RESERVE)


def fits(shape: Shape, machine: Machine) -> bool:
    return needs(shape) <= room(machine)


def window_in_ram(shape: Shape, machine: Machine) -> int:
    """--fit cannot choose this one: it takes all the RAM to be free, and knows no container's limit."""
    ram = min(room(Machine(machine.ram, gpu=machine.gpu)), machine.ram if machine.free is None else machine.free)
    tokens = (ram - shape.weights - BUFFERS) // max(1, shape.per_token) // 1024 * 1024
    return min(shape.window, LARGEST_CPU_WINDOW, max(LEAST_WINDOW, tokens))
