"""Work on the borders between superpixels. Border `edge` joins `first[edge]` and `second[edge]`."""

from fcmseg.kernels.arithmetic import maximum, minimum
from fcmseg.kernels.compiler import kernel
from fcmseg.kernels.views import View


@kernel
def pair_up(first: View, second: View, order: View, most: int, partner: View) -> None:
    """Join up to `most` pairs, in `order`, each superpixel once; `partner` starts at -1."""
    for index in range(len(order)):
        a, b = first[order[index]], second[order[index]]
        if most and partner[a] < 0 and partner[b] < 0:
            partner[a] = partner[b] = minimum(a, b)
            most -= 1


@kernel
def join_borders(
    first: View, second: View, sums: View, renumber: View, latest: View, earlier: View
) -> int:
    """Renumber the borders' ends in place, adding the `sums` of those that now coincide.

    Each superpixel's borders form a list: `latest` starts at -1, and `earlier` is room for the
    links. Return the number of borders left.
    """
    kept = 0
    for edge in range(len(first)):
        a, b = renumber[first[edge]], renumber[second[edge]]
        a, b = minimum(a, b), maximum(a, b)
        if a == b:
            continue
        same = latest[a]
        while same >= 0 and second[same] != b:
            same = earlier[same]
        if same >= 0:
            sums[0, same] += sums[0, edge]
            sums[1, same] += sums[1, edge]
        else:
            first[kept], second[kept] = a, b
            sums[0, kept], sums[1, kept] = sums[0, edge], sums[1, edge]
            earlier[kept], latest[a] = latest[a], kept
            kept += 1
    return kept


@kernel
def diffuse(
    first: View, second: View, flow: View, source: View, diagonal: View, rounds: int,
    total: View, out: View,
) -> None:  # fmt: skip
    """Solve (diagonal - flow) out = source, by Jacobi's iteration from `out`; `total` is room."""
    for _ in range(rounds):
        for edge in range(len(flow)):
            for k in range(out.shape[1]):
                total[first[edge], k] += flow[edge] * out[second[edge], k]
                total[second[edge], k] += flow[edge] * out[first[edge], k]
        for i in range(len(out)):
            for k in range(out.shape[1]):
                out[i, k], total[i, k] = (source[i, k] + total[i, k]) / diagonal[i], 0
