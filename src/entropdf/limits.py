"""Sizes past which input is refused, or streamed instead of held."""

MAX_COLUMNS = 200  # fitted together
MAX_LEVELS = 1000  # of a category
MAX_COUNT = 1e15  # of one row of a table
MAX_FILE_COLUMNS = 20_000
MAX_CELLS_IN_MEMORY = 500_000_000  # rows times columns of an array or frame; files have no limit
STREAM_ABOVE_CELLS = 10_000_000  # a file with more is read piece by piece
SAMPLE_ROWS = 100_000  # held of streamed data with several columns
BUCKET_CELLS = 4_000_000  # the rest is dealt into buckets of this size,
SLICE_CELLS = 1_000_000  # and learned from in slices of this size
MAX_PIECE_CELLS = 30_000_000  # of a file or a row group, for a worker of a cluster to read it whole
MAX_MODEL_BYTES = 256 * 2**20  # unpacked
