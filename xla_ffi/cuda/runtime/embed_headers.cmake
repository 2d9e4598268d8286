# Writes OUTPUT, which defines what headers.h declares, from the HEADERS under the working directory.
foreach(path IN LISTS HEADERS)
  file(READ ${path} text)
  string(APPEND entries "{\"${path}\", R\"embedded(${text})embedded\"},\n")
endforeach()
string(SHA256 digest "${entries}")
file(WRITE ${OUTPUT} "#include \"cuda/runtime/headers.h\"
namespace jax_ops::cuda {
constexpr Header kHeaders[] = {
${entries}};
std::span<const Header> device_headers() { return kHeaders; }
const char* device_headers_digest() { return \"${digest}\"; }
}
")
