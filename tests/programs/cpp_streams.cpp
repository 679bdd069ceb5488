#include <fstream>
#include <iostream>
#include <string>

int main() {
    {
        std::ofstream text("text"), binary("binary", std::ios::binary);
        for (int line = 0; line < 20000; line++) text << "line " << line << ' ' << line / 3.0 << '\n';
        binary << 'x';
        binary.write(std::string(100000, 'b').data(), 100000);
    }
    std::ifstream text("text");
    for (std::string line; std::getline(text, line);) std::cout << line.size() << '\n';
}
