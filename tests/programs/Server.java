// Threads, files and sockets, in one program.
import java.net.*;
import java.nio.file.*;

public class Server {
    public static void main(String[] words) throws Exception {
        Files.copy(Files.writeString(Path.of("first"), "from a file"), Path.of("second"));
        try (var server = new ServerSocket(0)) {
            new Thread(() -> {
                try (var client = server.accept()) {
                    Files.copy(Path.of("second"), client.getOutputStream());
                } catch (Exception error) {
                    throw new RuntimeException(error);
                }
            }).start();
            var answer = new Socket("localhost", server.getLocalPort()).getInputStream();
            System.out.println(new String(answer.readAllBytes()));
        }
    }
}
