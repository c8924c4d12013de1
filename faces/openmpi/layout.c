#include "layout.h"

#include <string.h>

#include "gpu.h"

/// Open MPI's convertor takes several times as long as a plain loop for each block of a vector.
static bool find_stride(struct layout* it, const void* buffer, size_t count, const opal_datatype_t* type) {
  it->extent = type->ub - type->lb;
  const ddt_elem_desc_t* element = type->opt_desc.used == 1 ? &type->opt_desc.desc[0].elem : NULL;
  if ((type->flags & OPAL_DATATYPE_FLAG_CONTIGUOUS) != 0) {
    it->first = (char*)buffer + type->true_lb;
    it->blocks = 1;
    it->stride = it->extent;
  } else if (element != NULL && (element->common.flags & OPAL_DATATYPE_FLAG_DATA) != 0) {
    it->first = (char*)buffer + element->disp;
    it->blocks = element->count;
    it->stride = element->extent;
  } else {
    return false;
  }
  it->block = type->size / it->blocks;
  // The items go on where the last left off, so they are as good as one.
  if (it->stride * (ptrdiff_t)it->blocks == it->extent) it->blocks *= count;
  return true;
}

static struct layout* new_layout(const void* buffer, size_t count, ompi_datatype_t* type, bool packs) {
  struct layout* it = malloc(sizeof *it);
  if (it == NULL) return NULL;
  it->size = count * type->super.size;
  it->on_gpu = is_on_gpu((const char*)buffer + type->super.true_lb, it->size);
  it->strided = !it->on_gpu && find_stride(it, buffer, count, &type->super);
  if (it->strided) return it;
  it->converted = it->ahead_size = it->rest.iov_len = 0;
  OBJ_CONSTRUCT(&it->convertor, opal_convertor_t);
  if (packs) {
    opal_convertor_copy_and_prepare_for_send(ompi_mpi_local_convertor, &type->super, count, buffer, 0,
                                             &it->convertor);
  } else {
    opal_convertor_copy_and_prepare_for_recv(ompi_mpi_local_convertor, &type->super, count, buffer, 0,
                                             &it->convertor);
  }
  return it;
}

struct layout* layout_to_pack(const void* buffer, size_t count, ompi_datatype_t* type) {
  return new_layout(buffer, count, type, true);
}

struct layout* layout_to_unpack(void* buffer, size_t count, ompi_datatype_t* type) {
  return new_layout(buffer, count, type, false);
}

void free_layout(struct layout* layout) {
  if (layout != NULL && !layout->strided) OBJ_DESTRUCT(&layout->convertor);
  free(layout);
}

__attribute__((always_inline)) static inline void copy_each(char* to, ptrdiff_t to_stride, const char* from,
                                                            ptrdiff_t from_stride, size_t block,
                                                            size_t count) {
#pragma GCC unroll 4
  for (; count > 0; --count, to += to_stride, from += from_stride) memcpy(to, from, block);
}

static void copy_blocks(char* to, ptrdiff_t to_stride, const char* from, ptrdiff_t from_stride, size_t block,
                        size_t count) {
  // With a constant size, the copy is a load and a store.
  switch (block) {
    case 4: copy_each(to, to_stride, from, from_stride, 4, count); break;
    case 8: copy_each(to, to_stride, from, from_stride, 8, count); break;
    case 16: copy_each(to, to_stride, from, from_stride, 16, count); break;
    case 24: copy_each(to, to_stride, from, from_stride, 24, count); break;
    case 32: copy_each(to, to_stride, from, from_stride, 32, count); break;
    default: copy_each(to, to_stride, from, from_stride, block, count);
  }
}

static void copy_strided(const struct layout* it, size_t offset, char* packed, size_t size, bool packs) {
  size_t within = offset % it->block;
  size_t index = offset / it->block % it->blocks;
  char* item = it->first + (ptrdiff_t)(offset / it->block / it->blocks) * it->extent;
  while (size > 0) {
    const bool whole = within == 0 && size >= it->block;
    const size_t length = whole ? it->block : least(it->block - within, size);
    const size_t left = it->blocks - index;
    const size_t count = !whole ? 1 : size >= left * length ? left : size / length;
    char* const own = item + (ptrdiff_t)index * it->stride + within;
    if (packs) {
      copy_blocks(packed, (ptrdiff_t)length, own, it->stride, length, count);
    } else {
      copy_blocks(own, it->stride, packed, (ptrdiff_t)length, length, count);
    }
    packed += length * count;
    size -= length * count;
    within = 0;
    index += count;
    if (index < it->blocks) continue;
    index = 0;
    item += it->extent;
  }
}

/// Returns how many bytes it has packed, which is fewer than `size` if an element does not fit.
static size_t convert(struct layout* it, void* into, size_t size) {
  struct iovec piece = {into, size};
  uint32_t pieces = 1;
  opal_convertor_pack(&it->convertor, &piece, &pieces, &size);
  return size;
}

static void copy_runs(struct layout* it, char* packed, size_t size, bool packs) {
  while (size > 0) {
    sennit_piece pieces[256];
    size_t count = 0;
    char* const first = packed;
    for (; size > 0 && count < sizeof pieces / sizeof *pieces; ++count) {
      if (it->rest.iov_len == 0) opal_convertor_raw(&it->convertor, &it->rest, &(uint32_t){1}, &(size_t){0});
      const size_t length = least(it->rest.iov_len, size);
      pieces[count] = (sennit_piece){it->rest.iov_base, length};
      it->rest = (struct iovec){(char*)it->rest.iov_base + length, it->rest.iov_len - length};
      packed += length;
      size -= length;
    }
    copy_with_gpu(pieces, count, first, packs);
  }
}

void pack_layout(void* layout, size_t offset, void* into, size_t size) {
  struct layout* it = layout;
  if (it->strided) {
    copy_strided(it, offset, into, size, true);
    return;
  }
  // A send that was refused starts again.
  if (offset != it->converted) {
    opal_convertor_set_position(&it->convertor, &offset);
    it->ahead_size = it->rest.iov_len = 0;
  }
  it->converted = offset + size;
  if (it->on_gpu) {
    copy_runs(it, into, size, true);
    return;
  }
  for (char *to = into, *end = to + size; to < end;) {
    if (it->ahead_size == 0) to += convert(it, to, (size_t)(end - to));
    if (it->ahead_size == 0 && to < end) it->ahead_size = convert(it, it->ahead, sizeof it->ahead);
    const size_t taken = least(it->ahead_size, (size_t)(end - to));
    memcpy(to, it->ahead, taken);
    memmove(it->ahead, it->ahead + taken, it->ahead_size -= taken);
    to += taken;
  }
}

void unpack_layout(void* layout, size_t offset, const void* from, size_t size) {
  struct layout* it = layout;
  if (it->strided) {
    copy_strided(it, offset, (char*)from, size, false);
  } else if (it->on_gpu) {
    copy_runs(it, (char*)from, size, false);
  } else {
    opal_convertor_unpack(&it->convertor, &(struct iovec){(void*)from, size}, &(uint32_t){1}, &size);
  }
}

static bool copy_all(void* packed, const void* buffer, size_t count, ompi_datatype_t* type, bool packs) {
  sennit_piece piece;
  if (is_contiguous(buffer, count, type, &piece)) {
    if (is_on_gpu(piece.data, piece.size)) {
      copy_with_gpu(&piece, 1, packed, packs);
    } else if (piece.size > 0) {
      memcpy(packs ? packed : piece.data, packs ? piece.data : packed, piece.size);
    }
    return true;
  }
  struct layout* it = new_layout(buffer, count, type, packs);
  if (it == NULL) return false;
  packs ? pack_layout(it, 0, packed, it->size) : unpack_layout(it, 0, packed, it->size);
  free_layout(it);
  return true;
}

bool pack_all(void* into, const void* buffer, size_t count, ompi_datatype_t* type) {
  return copy_all(into, buffer, count, type, true);
}

bool unpack_all(const void* from, void* buffer, size_t count, ompi_datatype_t* type) {
  return copy_all((void*)from, buffer, count, type, false);
}

int copy_items(const void* from, size_t from_count, ompi_datatype_t* from_type, void* to, size_t to_count,
               ompi_datatype_t* to_type) {
  const size_t size = from_count * from_type->super.size;
  const size_t room = to_count * to_type->super.size;
  if (size > room) return MPI_ERR_TRUNCATE;
  sennit_piece piece;
  if (is_contiguous(to, to_count, to_type, &piece) && !is_on_gpu(piece.data, room))
    return pack_all(piece.data, from, from_count, from_type) ? MPI_SUCCESS : MPI_ERR_NO_MEM;
  if (size == room && is_contiguous(from, from_count, from_type, &piece) && !is_on_gpu(piece.data, size))
    return unpack_all(piece.data, to, to_count, to_type) ? MPI_SUCCESS : MPI_ERR_NO_MEM;
  void* packed = malloc(room);
  // What the bytes do not reach must stay as it is.
  const bool copied = packed != NULL && (size == room || pack_all(packed, to, to_count, to_type)) &&
                      pack_all(packed, from, from_count, from_type) &&
                      unpack_all(packed, to, to_count, to_type);
  free(packed);
  return copied ? MPI_SUCCESS : MPI_ERR_NO_MEM;
}
