/**
 * Makes glibc keep freed memory, on huge pages. It otherwise returns each large tensor to the system, and PyTorch then
 * faults its pages in again at every step.
 */
export const TUNED_MALLOC: Readonly<Record<string, string>> = {
  GLIBC_TUNABLES: `glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=${2 ** 36}:glibc.malloc.hugetlb=1`,
};
