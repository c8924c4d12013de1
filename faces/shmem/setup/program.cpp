#include "setup/program.hpp"

#include <link.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>

namespace sennit::shmem {
namespace {

constexpr const char* own_file = "/proc/self/exe";

/// The executable as it has been loaded.
struct Image {
  [[nodiscard]] std::byte* at(ElfW(Addr) address) const {
    return reinterpret_cast<std::byte*>(base + address);  // NOLINT(performance-no-int-to-ptr)
  }

  ElfW(Addr) base = 0;
  std::span<const ElfW(Phdr)> headers;
};

/// It comes first among the loaded objects.
Image find_image() {
  Image image;
  const auto visit = [](dl_phdr_info* object, std::size_t, void* found) {
    *static_cast<Image*>(found) = {object->dlpi_addr, {object->dlpi_phdr, object->dlpi_phnum}};
    return 1;
  };
  dl_iterate_phdr(visit, &image);
  return image;
}

std::vector<Segment> find_segments(const Image& image) {
  // Constants that hold addresses lie in a writable segment, of which the loader then protects this part.
  const auto relro = std::ranges::find(image.headers, ElfW(Word){PT_GNU_RELRO}, &ElfW(Phdr)::p_type);
  const ElfW(Addr) relro_start = relro != image.headers.end() ? relro->p_vaddr : 0;
  const ElfW(Addr) relro_end = relro != image.headers.end() ? relro_start + relro->p_memsz : 0;
  std::vector<Segment> segments;
  const auto add = [&](ElfW(Addr) start, ElfW(Addr) end, bool writable) {
    if (start == end) return;
    const Key key{first_data_key + segments.size()};
    segments.push_back({.memory = {image.at(start), end - start}, .key = key, .writable = writable});
  };
  for (const ElfW(Phdr) & header : image.headers) {
    if (header.p_type != PT_LOAD || (header.p_flags & PF_R) == 0) continue;
    const ElfW(Addr) start = header.p_vaddr;
    const ElfW(Addr) end = start + header.p_memsz;
    const bool writable = (header.p_flags & PF_W) != 0;
    add(start, std::clamp(relro_start, start, end), writable);
    add(std::clamp(relro_start, start, end), std::clamp(relro_end, start, end), false);
    add(std::clamp(relro_end, start, end), end, writable);
  }
  std::stable_partition(segments.begin(), segments.end(), std::mem_fn(&Segment::writable));
  return segments;
}

/// Empty if the linker made none.
std::string_view find_build_id(const Image& image) {
  for (const ElfW(Phdr) & header : image.headers) {
    if (header.p_type != PT_NOTE) continue;
    const std::size_t alignment = header.p_align == 8 ? 8 : 4;
    const auto aligned = [&](std::size_t offset) { return (offset + alignment - 1) / alignment * alignment; };
    const std::string_view notes(reinterpret_cast<const char*>(image.at(header.p_vaddr)), header.p_memsz);
    for (std::size_t at = 0; at + sizeof(ElfW(Nhdr)) <= notes.size();) {
      ElfW(Nhdr) note{};
      std::memcpy(&note, &notes[at], sizeof note);
      const std::size_t content = aligned(at + sizeof note + note.n_namesz);
      if (content + note.n_descsz > notes.size()) break;
      if (note.n_type == NT_GNU_BUILD_ID && notes.substr(at + sizeof note).starts_with(ELF_NOTE_GNU))
        return notes.substr(content, note.n_descsz);
      at = aligned(content + note.n_descsz);
    }
  }
  return {};
}

/// It reads the file, because a debugger's breakpoints change the code in memory.
std::uint64_t digest_of_contents(const Image& image) {
  std::ifstream file(own_file, std::ios::binary);
  std::string chunk;
  std::uint64_t digest = 0;
  for (const ElfW(Phdr) & header : image.headers) {
    if (header.p_type != PT_LOAD) continue;
    file.seekg(static_cast<std::streamoff>(header.p_offset));
    for (std::size_t left = header.p_filesz; left > 0; left -= chunk.size()) {
      chunk.resize(std::min<std::size_t>(left, 1 << 16));
      if (!file.read(chunk.data(), std::ssize(chunk))) return digest;
      digest = derive_tag(digest, {std::hash<std::string>()(chunk)});
    }
  }
  return digest;
}

}  // namespace

Program Program::inspect() {
  const Image image = find_image();
  Program program;
  program.segments = find_segments(image);
  // The sizes alone would not tell two programs apart that have the same variables in another order.
  const std::string_view build_id = find_build_id(image);
  program.digest = build_id.empty() ? digest_of_contents(image) : std::hash<std::string_view>()(build_id);
  for (const Segment& segment : program.segments)
    program.digest = derive_tag(program.digest, {segment.memory.size()});
  std::error_code error;
  program.path = std::filesystem::read_symlink(own_file, error);
  if (error) program.path = program_invocation_name;
  return program;
}

}  // namespace sennit::shmem
