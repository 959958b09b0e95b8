#pragma once

#include <nlohmann/json.hpp>

namespace escrow::acp {

// Reduces nlohmann's SAX interface to four events. Each returns whether parsing goes on.
class SaxReader : public nlohmann::json::json_sax_t {
 public:
  bool null() final { return scalar(Scalar::other, ""); }
  bool boolean(bool /*value*/) final { return scalar(Scalar::other, ""); }
  bool binary(binary_t& /*value*/) final { return scalar(Scalar::other, ""); }
  bool number_integer(number_integer_t /*value*/) final { return scalar(Scalar::number, ""); }
  bool number_unsigned(number_unsigned_t /*value*/) final { return scalar(Scalar::number, ""); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) final {
    return scalar(Scalar::number, "");
  }
  bool string(string_t& text) final { return scalar(Scalar::string, text); }
  bool start_object(size_t /*size*/) final { return open(true); }
  bool start_array(size_t /*size*/) final { return open(false); }
  bool end_object() final { return close(); }
  bool end_array() final { return close(); }
  bool parse_error(size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) final {
    error_position_ = position;
    return false;
  }

  // Counted from 1, so it is past the input's size if that ended too early. 0 if there was no error.
  size_t error_position() const { return error_position_; }

 protected:
  enum class Scalar { number, string, other };

  virtual bool scalar(Scalar kind, std::string_view text) = 0;
  virtual bool open(bool is_object) = 0;
  virtual bool close() = 0;

 private:
  size_t error_position_ = 0;
};

}  // namespace escrow::acp
