import java.io.BufferedOutputStream;
import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.EOFException;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;

/**
 * Runs one `hadoop fs` command after another, so that they share the start of a JVM.
 *
 * A request is a count and that many byte strings: the command's stdin, and then its arguments. The
 * reply is a series of frames, each a kind and a byte string. Hadoop is called by reflection, so
 * that this compiles with no class path.
 */
public class FsServer {
    private static final int STATUS = 0, STDOUT = 1, STDERR = 2;
    private static final DataOutputStream replies = new DataOutputStream(
        new BufferedOutputStream(new FileOutputStream(FileDescriptor.out)));

    public static void main(String[] unused) throws Exception {
        DataInputStream requests = new DataInputStream(System.in);
        System.setOut(framed(STDOUT));
        System.setErr(framed(STDERR));
        replies.writeBytes("\nFsServer is ready\n");
        replies.flush();
        while (true) {
            String[] arguments;
            try {
                arguments = new String[requests.readInt() - 1];
                System.setIn(new ByteArrayInputStream(readBytes(requests)));
                for (int i = 0; i < arguments.length; i++) {
                    arguments[i] = new String(readBytes(requests), StandardCharsets.UTF_8);
                }
            } catch (EOFException clientHasGone) {
                break;
            }
            int status = run(arguments);
            System.out.flush();
            System.err.flush();
            send(STATUS, new byte[] {(byte) status}, 0, 1);
        }
        System.exit(0);
    }

    private static int run(String[] arguments) {
        try {
            Object shell = hadoop("fs.FsShell").getConstructor().newInstance();
            try {
                return (Integer) hadoop("util.ToolRunner")
                    .getMethod("run", hadoop("util.Tool"), String[].class)
                    .invoke(null, shell, arguments);
            } finally {
                // A cached file system would keep this command's properties, such as its umask.
                hadoop("fs.FileSystem").getMethod("closeAll").invoke(null);
            }
        } catch (ReflectiveOperationException error) {
            (error.getCause() == null ? error : error.getCause()).printStackTrace();
            return 1;
        }
    }

    private static Class<?> hadoop(String name) throws ClassNotFoundException {
        return Class.forName("org.apache.hadoop." + name);
    }

    private static byte[] readBytes(DataInputStream stream) throws IOException {
        byte[] bytes = new byte[stream.readInt()];
        stream.readFully(bytes);
        return bytes;
    }

    /** Returns a stream whose bytes go to the client in frames of this kind. */
    private static PrintStream framed(int kind) throws IOException {
        OutputStream frames = new OutputStream() {
            @Override
            public void write(int b) {
                write(new byte[] {(byte) b}, 0, 1);
            }

            @Override
            public void write(byte[] bytes, int start, int length) {
                send(kind, bytes, start, length);
            }
        };
        return new PrintStream(new BufferedOutputStream(frames, 1 << 16), false, "UTF-8");
    }

    private static synchronized void send(int kind, byte[] bytes, int start, int length) {
        try {
            replies.writeByte(kind);
            replies.writeInt(length);
            replies.write(bytes, start, length);
            replies.flush();
        } catch (IOException clientHasGone) {
            Runtime.getRuntime().halt(1);
        }
    }
}
